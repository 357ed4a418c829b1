"""How data-efficient is my model, how much more data do I need, and which inputs waste it?"""
