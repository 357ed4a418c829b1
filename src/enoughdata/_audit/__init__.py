"""The main job: the three answers about one table, tied together."""
