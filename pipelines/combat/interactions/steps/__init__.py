"""What each `Type` of interaction does."""
