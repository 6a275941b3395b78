// Takes a stream of RDMA Writes from the engine into a ring of blocks, and saves it.
//
//   cc -O2 -o sink sink.c -libverbs
//   sink ENGINE_IPV4 FILE [DEVICE [GID_INDEX]]
//
// Block n goes to slot n % SLOTS, with n as its immediate data. An empty block ends the stream.
#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// As in engine.toml and stream.py.
enum { ENGINE_QP = 17, FIRST_PSN = 0x100, MTU = IBV_MTU_1024, BLOCK = 64 << 10, SLOTS = 8 };

static void check(int holds, const char *what) {
    if (holds) return;
    perror(what);
    exit(1);
}

static struct ibv_context *open_device(const char *name) {
    struct ibv_device **device = ibv_get_device_list(NULL);
    while (device && *device && name && strcmp(name, ibv_get_device_name(*device))) device++;
    errno = ENODEV;
    return device && *device ? ibv_open_device(*device) : NULL;
}

// A QP that only responds needs no state beyond RTR.
static void join(struct ibv_qp *qp, struct in_addr engine, int gid_index) {
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
        .dest_qp_num = ENGINE_QP, .rq_psn = FIRST_PSN, .path_mtu = (enum ibv_mtu)MTU, .min_rnr_timer = 12,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh = {.sgid_index = gid_index, .hop_limit = 64}},
    };
    uint32_t gid[] = {0, 0, htonl(0xffff), engine.s_addr};
    memcpy(attr.ah_attr.grh.dgid.raw, gid, sizeof gid);
    errno = ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    check(!errno, "moving the QP to INIT");
    attr.qp_state = IBV_QPS_RTR;
    errno = ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    check(!errno, "moving the QP to RTR, which needs a neighbour entry for the engine");
}

// A Write with immediate data uses up a receive, though not its buffer. Without one, the engine has to wait.
static void allow_block(struct ibv_qp *qp) {
    struct ibv_recv_wr request = {0}, *bad;
    check(!(errno = ibv_post_recv(qp, &request, &bad)), "posting a receive");
}

int main(int argc, char **argv) {
    struct in_addr engine;
    if (argc < 3 || argc > 5 || inet_pton(AF_INET, argv[1], &engine) != 1) {
        fputs("usage: sink ENGINE_IPV4 FILE [DEVICE [GID_INDEX]]\n", stderr);
        return 2;
    }
    static char ring[SLOTS][BLOCK];
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    struct ibv_mr *mr;
    struct ibv_qp *qp;
    FILE *file;
    check(!!(context = open_device(argc > 3 ? argv[3] : NULL)), "opening an RDMA device");
    check(!!(pd = ibv_alloc_pd(context)), "making a protection domain");
    check(!!(cq = ibv_create_cq(context, SLOTS, NULL, NULL, 0)), "making a completion queue");
    check(!!(mr = ibv_reg_mr(pd, ring, sizeof ring, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)), "registering");
    struct ibv_qp_init_attr init = {
        .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC,
        .cap = {.max_send_wr = 1, .max_recv_wr = SLOTS, .max_send_sge = 1, .max_recv_sge = 1},
    };
    check(!!(qp = ibv_create_qp(pd, &init)), "making a QP");
    join(qp, engine, argc > 4 ? atoi(argv[4]) : 1);
    check(!!(file = fopen(argv[2], "wb")), argv[2]);

    // Only a block's last packet waits for a receive, so one slot is kept for the packets before it.
    for (int i = 0; i < SLOTS - 1; i++) allow_block(qp);
    printf("peer_qp %u, address %p, r_key %#x\n", qp->qp_num, mr->addr, mr->rkey);
    fflush(stdout);

    size_t total = 0;
    for (struct ibv_wc wc;;) {
        int count = ibv_poll_cq(cq, 1, &wc);
        check(count >= 0, "polling");
        if (!count) {
            usleep(100);
            continue;
        }
        if (wc.status != IBV_WC_SUCCESS || wc.byte_len > BLOCK) {
            fprintf(stderr, "a block failed: %s\n", wc.status ? ibv_wc_status_str(wc.status) : "it is too long");
            return 1;
        }
        if (!wc.byte_len) break;
        check(fwrite(ring[ntohl(wc.imm_data) % SLOTS], wc.byte_len, 1, file) == 1, argv[2]);
        total += wc.byte_len;
        allow_block(qp);
    }
    check(!fclose(file), argv[2]);
    printf("%zu bytes\n", total);
    // The QP ends with the program, and may yet have to repeat an ACK that was lost.
    sleep(2);
}
