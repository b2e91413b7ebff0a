"""The top levels of the binary-vector engines, each of which gives a front end to a back end."""
