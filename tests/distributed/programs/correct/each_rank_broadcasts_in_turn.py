import torch
import torch.distributed as dist


def share_ragged(mine):
    pieces = []
    for owner in range(dist.get_world_size()):
        length = torch.tensor(len(mine))
        dist.broadcast(length, src=owner)
        piece = mine if owner == dist.get_rank() else torch.empty(int(length))
        dist.broadcast(piece, src=owner)
        pieces.append(piece)
    return pieces


def main():
    dist.init_process_group("gloo")
    print([len(piece) for piece in share_ragged(torch.ones(dist.get_rank() + 1))])
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
