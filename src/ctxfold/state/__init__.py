"""What a conversation must not forget: anchors, standing instructions, tasks and prompt modules."""
