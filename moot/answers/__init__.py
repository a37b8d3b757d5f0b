"""Finding the answer in a reply (`reading`), and telling whether two are one (`equivalence`)."""
