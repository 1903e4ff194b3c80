"""Workers on Ray, and the clusters that Tephra starts for them."""
