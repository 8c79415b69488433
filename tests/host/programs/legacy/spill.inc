C     An included file has the form of the one that includes it.
      PARAMETER (AMOUNT =
     1           0.7)
