"""Plain text: its terms, sentences, names and bad news. Nothing here knows of messages."""
