"""Health data standards, each as a mapping onto the event columns."""
