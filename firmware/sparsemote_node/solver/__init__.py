"""Reconstruction in fixed point. Qn is an integer that counts units of 2**-n.

    a reading                                       24 bits, in steps of the sensor
    a stored matrix                                 16 bits an entry, each column scaled to a peak of 32767
    a seeded matrix                                 one bit an entry
    readings and columns in a solve                 shifted by powers of two to norms between 1/2 and 1
    the Gram matrix, moments and ridges             Q30
    the inverse Cholesky factor, means, residuals   Q23
    variances                                       Q16
    noise, significance and evidence                base-2 logarithms in Q16
    a result and its deviation                      64ths of a sensor step

A result beyond +-2**24 steps, or one for which the factor refused a column, says that it did not converge. The 16-bit
entries resolve nothing below about 5e-5 of the readings' norm. After the consensus filter that floor is about 1e-3,
because the residual is then a difference of large sums. In both cases the error bars are those of the floor.
"""
