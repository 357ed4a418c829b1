"""What an audit remembers from one round to the next: its settings, its examples, and the labels that came back."""
