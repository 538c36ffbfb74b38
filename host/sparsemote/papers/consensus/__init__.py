"""The study of "Consensus-based sparse signal reconstruction algorithm for wireless sensor networks".

How we read the paper:

- Eqs. 31, 40 and 50 have m'm inside the trace. We take mm'.
- Eq. 41 says that averaging has no impact. That needs the factor K which eqs. 45-50 restore, so nodes know K and M.
- Eq. 44 sums over k. We sum over l.
- The adjacency of eqs. 52 and 53 has self-loops. Degrees leave them out.
- After eq. 51, the rate is set by the second largest modulus of an eigenvalue, and not the second smallest eigenvalue.
- Algorithm 1 gives no first alpha or beta. From a covariance of I and a mean of 0, a sweep is eqs. 47-50, then 45-46.
- Its step 3 computes A, B and C in every round. Our filter keeps its state, since a node that resets it knows only its
  neighbours' rows. The curve "state reset each round" takes the step literally.
- Its step 6 never goes back to the filter, and has no stop rule. Our iteration is some steps and then some sweeps, the
  beliefs carry over, and the number of iterations is set.
- Eqs. 54 and 55 are both called mean square or relative. Eq. 54 is not squared, and eq. 55 is.
- Figures 8-10 give no rows a node. We share 72 among them. Figures 11 and 12 give no sizes, and take the same.

The printed start suits measurements near 1, and left to run, the sweeps fit the noise. So `recover` and the node scale
the problem first and stop early. The study's float curves do neither.

The fixed-point curves are the firmware's filter and solver without the radio. At 256 samples that solver is `fast`,
since the node's `variational` takes 64. Chebyshev acceleration exists in float only. It has no stop rule, and needs a
second copy of the state, for which a Pico has no room.
"""
