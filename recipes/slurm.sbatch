#!/bin/bash
# Training on several machines. Edit the lines down to DATA, run `make setup`, then from the
# checkout: sbatch recipes/slurm.sbatch. The checkout and the run must be on a shared disk.
# A job that is stopped or requeued saves a checkpoint, and resumes when it runs again.
#SBATCH --job-name=lowres
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=02:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue
GPUS_PER_NODE=4 MINUTES=60 LANGUAGE_CODE=lus RUN=runs/lus DATA=data/lus

set -euo pipefail
python=${LOWRES_PYTHON:-.venv/bin/python}  # An offline bundle sets LOWRES_PYTHON.
# `prepare` measures only this machine, so it plans for the minutes of all machines together.
"$python" -m lowres prepare "$RUN" --lang "$LANGUAGE_CODE" --data "$DATA" \
  --gpus $((SLURM_NNODES * GPUS_PER_NODE)) --minutes $((SLURM_NNODES * MINUTES))
# By default torchrun gives each worker one thread, and kills it 30 seconds after SIGTERM.
OMP_NUM_THREADS=$((SLURM_CPUS_PER_TASK / GPUS_PER_NODE)) TORCH_ELASTIC_SHUTDOWN_TIMEOUT=280 \
  srun --cpus-per-task "$SLURM_CPUS_PER_TASK" \
  "$python" -m torch.distributed.run --nnodes "$SLURM_NNODES" --nproc-per-node "$GPUS_PER_NODE" \
  --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" --rdzv-endpoint "$(hostname):29500" \
  -m lowres finetune "$RUN"
"$python" -m lowres evaluate "$RUN"
