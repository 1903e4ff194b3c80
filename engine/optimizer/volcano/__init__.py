"""The Volcano search: a memo of equivalent plans, grown by rules. It knows no SQL operator."""
