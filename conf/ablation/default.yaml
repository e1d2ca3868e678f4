# @package _global_
# The experiment as it is: the row for our defaults.
