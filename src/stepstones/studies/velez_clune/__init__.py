"""Velez & Clune (2014): exploration skills that transfer, in their maze and in others."""
