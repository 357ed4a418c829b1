"""The experiments of the paper on unnecessary input dimensions."""

PAPER = "The Foes of Neural Network's Data Efficiency Among Unnecessary Input Dimensions"
