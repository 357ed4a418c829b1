"""Which labels to buy, and which are wrong."""
