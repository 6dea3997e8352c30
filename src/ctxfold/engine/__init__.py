"""The fold's dealings with the world: finding a conversation, replaying what was stored, and storing what is new."""
