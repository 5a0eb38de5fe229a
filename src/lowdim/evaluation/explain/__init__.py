"""What sets groups of rows apart: table → features → effect sizes → traits → names."""
