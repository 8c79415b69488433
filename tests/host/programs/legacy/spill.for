C     An external procedure that changes a field.
      SUBROUTINE SPILL(F)
      USE FIELD_MOD
      TYPE(R2D_FIELD) F
      INCLUDE 'spill.inc'
      IF (F%DATA(3,3) .GT. 100) GO TO 99
      F%DATA(3,3) = F%DATA(3,3) +
     +              AMOUNT
   99 RETURN
      END
