"""The main job: the three answers about one data set, tied together."""
