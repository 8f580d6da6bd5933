"""A local bridge between coding agents and the models a person can reach."""
