"""What is learned: raw statistics that no setting ever touches."""
