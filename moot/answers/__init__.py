"""Find the answer in a reply (`reading`), and compare answers (`equivalence`)."""
