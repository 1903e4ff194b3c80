"""Plans and profiles as one self-contained page."""
