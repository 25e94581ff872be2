"""Operations on 16 numbers at once, which the screen is written in."""
