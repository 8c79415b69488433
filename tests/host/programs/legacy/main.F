C     A model in fixed form, with invokes and host code to be rewritten.
C     It's preprocessed, and it holds much that fparser rejects.
#define DATA_OF(F) F%DATA
      PROGRAM LEGACY
      USE GRID_MOD
      USE FIELD_MOD
      USE CASE_SUPPORT_MOD
      USE STEP_MOD, ONLY: STEP
      USE TOOLS_MOD, ONLY: NUDGE
      TYPE(GRID_TYPE), TARGET :: GRID                                   LEG00010
      TYPE(R2D_FIELD), TARGET :: A, B
      REAL*8 RATE /0.1D0/
      CALL START_CASE()
      CALL MAKE_GRID(GRID, 12, 9)
      A = R2D_FIELD(GRID, GO_T_POINTS)
      B = R2D_FIELD(GRID, GO_T_POINTS)
      CALL FILL(A, 1)
      CALL FILL(B, 2)
      DO 20 N = 1, STEPS
        CALL INVOKE(STEP(B, A, RATE),  ! The first half.
*       A comment between the lines of a statement.
     &              STEP(A, B, 0.3))
        DO 10 J = 2, 4
        DO 10 I = 2, 5
   10   DATA_OF(A)(I,J) = B%DATA(I,J) / 3
        CALL INVOKE(STEP(B, A, RATE))
        CALL SPILL(B)
        CALL INVOKE(STEP(A, B, RATE))
        CALL NUDGE(A%DATA)
   20 CONTINUE
      PRINT *, 'A string that goes on past the end of its line, in ',
     &  __FILE__
      CALL REPORT('a', A)
      CALL REPORT('b', B)
      CALL FINISH_CASE()
      END
