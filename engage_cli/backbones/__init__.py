"""Pretrained networks with their preprocessing."""
