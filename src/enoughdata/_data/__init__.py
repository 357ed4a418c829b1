"""The `Dataset`, and the requests and options that it is made from."""
