"""MDAFNet: a Res-Block U-Net with edge (MSDE) and frequency (DAFE) necks."""
