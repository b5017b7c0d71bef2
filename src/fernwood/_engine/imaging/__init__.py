"""Operations on 8-bit images."""
