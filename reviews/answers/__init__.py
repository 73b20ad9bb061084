"""People's answers to workers' questions, offered as lessons."""
