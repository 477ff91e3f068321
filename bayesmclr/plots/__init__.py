"""Figures drawn from plain arrays and tables. Import this package inside `.plot()`: it loads matplotlib."""
