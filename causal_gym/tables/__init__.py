"""Tables as people save them: pilot data, costs and experiment logs."""
