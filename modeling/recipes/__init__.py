"""Recipes: each turns a cohort into a bundle."""
