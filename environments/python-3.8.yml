# The environment of the plain Estimator, and of an Environment that names no packages.
launchers: [mpi, parameter_server, multi_worker, gloo, nccl]
conda: [python=3.8.13]
