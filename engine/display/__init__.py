"""Results in the forms that people and their libraries read."""
