"""The study of "Bayesian Compressive Sensing Based Optimized Node Selection Scheme in Underwater Sensor Networks".

How we read the paper:

- Eq. 18 divides the cost and the power by A. Both grow with A, which is a loss. It gives no packet length, so we take
  10 ms. Its E_c is `energy.idle_j`.
- Eq. 17 has 4400 for Thorp's 4100. Eqs. 15-17 give no units: we take kHz, absorption per km and spreading from 1 m.
- Section 4's layout is uniform by area, and drawn again where a distance is too small. It names no signal: ours has
  fresh coefficients in each round on a lasting support. The Fourier basis is the real one, over the nodes in an order
  that is unrelated to their places. The life is the rounds that every node pays for in full.
- Algorithm 1 starts from equal variances that account for y, and noise at 1% of its mean square. It stops when the mean
  settles, since the alpha of a pruned coefficient diverges. For eq. 14 we use an equal form that does not cancel.
- OMP stops at the number of columns with the best evidence. It is not told the sparsity.
- Algorithm 2 names no prior, so ours is flat at first and then the last fit. Its noise is the true one, since eq. 14's
  sinks towards 0. We take the M largest weights, with none of the repair that the product's `sdp` policy makes.

There are two readings of the scheme. In the complex DFT every node sees every coefficient equally, so even weights
solve problem (22), and the largest are decided by the solver's last digits. The real basis does the same if each cosine
and sine share an alpha. An interior-point solver approaches that tie from inside the energy constraint, which favours
the richer nodes. We get that ranking on purpose, with a threshold 1% of the way to the richest nodes' share. That is
the reading called `paper`. With a separate alpha for each column, the weights do depend on the field. The constraint
binds only their sum, so a poor node in a good place keeps being chosen, and dies early.

The study selects and charges in every round, but to save time it reconstructs in only some.
"""
