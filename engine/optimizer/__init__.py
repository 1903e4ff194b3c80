"""From a logical plan to the cheapest physical one. `phases` lists the steps."""
