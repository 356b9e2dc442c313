import torch.distributed as dist


def agree_on_run_name():
    match dist.get_rank():
        case 0:
            dist.broadcast_object_list(["run-17"], src=0)
            return "run-17"
        case _:
            box = [None]
            dist.broadcast_object_list(box, 0)
            return box[0]


def main():
    dist.init_process_group("gloo")
    print(agree_on_run_name())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
