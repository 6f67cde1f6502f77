"""Linear regression with DistributedDataParallel, each rank on samples of its own."""

import torch
import torch.distributed as dist


def main() -> None:
    dist.init_process_group("gloo")
    rank, size = dist.get_rank(), dist.get_world_size()
    present = torch.ones(1)
    dist.all_reduce(present)
    if size < 2 or present.item() != size:
        raise SystemExit(f"only {present.item():.0f} rank(s) answered")
    print(f"rank {rank} saw {size} ranks")

    torch.manual_seed(rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    losses = []
    for _ in range(100):
        x = torch.randn(64, 3)
        y = x @ torch.tensor([[2.0], [-1.0], [0.5]]) + 1
        loss = torch.nn.functional.mse_loss(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    dist.barrier()
    dist.destroy_process_group()
    if not losses[-1] < losses[0] / 10:
        raise SystemExit(f"the model did not learn: {losses[0]:.4f} to {losses[-1]:.4f}")
    print(f"learned: loss fell from {losses[0]:.4f} to {losses[-1]:.4f}")


if __name__ == "__main__":
    main()
