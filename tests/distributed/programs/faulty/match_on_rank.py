import torch.distributed as dist


def agree_on_run_name():
    box = [None]
    match dist.get_rank():
        case 0:
            box[0] = "run-17"
            dist.broadcast_object_list(box)  # expect: rank-guarded-collective
        case _:
            box[0] = "pending"
    return box[0]


def main():
    dist.init_process_group("gloo")
    print(agree_on_run_name())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
