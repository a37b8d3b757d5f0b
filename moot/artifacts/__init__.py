"""Versioned folders of what was learned: generators and teams."""
