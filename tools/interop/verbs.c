// The verbs of the first RDMA device, driven by lines on standard input. It runs in the guest.
//
// A line is a command and up to ten numbers. Each is answered by one line: "ok" and any results, or
// "error" and the cause. An empty line ends it. Buffers are offsets into one block of memory.
#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MUST(x) do { if (!(x)) { printf("error %s: %s\n", #x, strerror(errno)); return; } } while (0)
#define MUST_NOT(x) MUST(!(errno = (x)))

enum { SIZE = 8 << 20, MOST_QPS = 1024, DEPTH = 256, Q_KEY = 0x11111111, IPV4_GID = 1 };
enum { REMOTE = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC };

static _Alignas(4096) uint8_t memory[SIZE];
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *whole;
static struct pair {
    struct ibv_qp *qp;
    struct ibv_ah *ah;
    uint32_t peer;
} pairs[MOST_QPS];

static struct pair *pair(uint64_t number) { return &pairs[number % MOST_QPS]; }

static void open_device(const uint64_t *n) {
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context;
    MUST(devices && *devices && (context = ibv_open_device(*devices)));
    MUST(pd = ibv_alloc_pd(context));
    MUST(cq = ibv_create_cq(context, 4096, NULL, NULL, 0));
    MUST(whole = ibv_reg_mr(pd, memory, SIZE, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND));
    printf("ok %" PRIuPTR "\n", (uintptr_t)memory);
}

// TYPE -> NUMBER
static void create(const uint64_t *n) {
    struct ibv_qp_init_attr_ex init = {
        .send_cq = cq, .recv_cq = cq, .pd = pd, .qp_type = n[0],
        .cap = {.max_send_wr = DEPTH, .max_recv_wr = DEPTH, .max_send_sge = 1, .max_recv_sge = 1},
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
    };
    struct ibv_qp *qp = NULL;
    if (n[0] != IBV_QPT_UD) init.send_ops_flags |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
    if (n[0] == IBV_QPT_RC) {
        init.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
                               IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_SEND_WITH_INV |
                               IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_ATOMIC_WRITE;
        qp = ibv_create_qp_ex(pd->context, &init);
        init.send_ops_flags &= ~IBV_QP_EX_WITH_ATOMIC_WRITE;
    }
    MUST(qp || (qp = ibv_create_qp_ex(pd->context, &init)));
    *pair(qp->qp_num) = (struct pair){.qp = qp};
    printf("ok %u\n", qp->qp_num);
}

// QP
static void destroy(const uint64_t *n) {
    MUST_NOT(ibv_destroy_qp(pair(n[0])->qp));
    if (pair(n[0])->ah) MUST_NOT(ibv_destroy_ah(pair(n[0])->ah));
    puts("ok");
}

// QP PEER_IPV4 PEER_QP SEND_PSN RECV_PSN MTU_CODE TIMEOUT RETRY_CNT RNR_RETRY RNR_TIMER
static void join(const uint64_t *n) {
    struct pair *own = pair(n[0]);
    struct ibv_qp_attr a = {
        .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = Q_KEY, .qp_access_flags = REMOTE,
        .dest_qp_num = own->peer = n[2], .sq_psn = n[3], .rq_psn = n[4], .path_mtu = n[5],
        .timeout = n[6], .retry_cnt = n[7], .rnr_retry = n[8], .min_rnr_timer = n[9],
        .max_dest_rd_atomic = 16, .max_rd_atomic = 16,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh = {.sgid_index = IPV4_GID, .hop_limit = 64}},
    };
    uint32_t mapped[] = {0, 0, htonl(0xffff), htonl(n[1])};
    memcpy(a.ah_attr.grh.dgid.raw, mapped, sizeof mapped);
    int ud = own->qp->qp_type == IBV_QPT_UD, rc = own->qp->qp_type == IBV_QPT_RC;
    int init = IBV_QP_PKEY_INDEX | IBV_QP_PORT | (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    int rtr = (ud ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
              (rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
    int rts = IBV_QP_SQ_PSN | (rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0);
    MUST_NOT(ibv_modify_qp(own->qp, &a, IBV_QP_STATE | init));
    a.qp_state = IBV_QPS_RTR;
    MUST_NOT(ibv_modify_qp(own->qp, &a, IBV_QP_STATE | rtr));
    a.qp_state = IBV_QPS_RTS;
    MUST_NOT(ibv_modify_qp(own->qp, &a, IBV_QP_STATE | rts));
    if (ud) MUST(own->ah = ibv_create_ah(pd, &a.ah_attr));
    puts("ok");
}

// OFFSET LENGTH ACCESS -> R_KEY
static void region(const uint64_t *n) {
    struct ibv_mr *mr;
    MUST(mr = ibv_reg_mr(pd, memory + n[0], n[1], n[2] | IBV_ACCESS_LOCAL_WRITE));
    printf("ok %u\n", mr->rkey);
}

// OFFSET LENGTH ACCESS QP -> R_KEY. Only a window's key can be invalidated by a peer. Binding it has a completion.
static void window(const uint64_t *n) {
    struct ibv_mw *mw;
    MUST(mw = ibv_alloc_mw(pd, IBV_MW_TYPE_2));
    struct ibv_mw_bind_info where = {whole, (uintptr_t)memory + n[0], n[1], n[2]};
    struct ibv_qp_ex *q = ibv_qp_to_qp_ex(pair(n[3])->qp);
    uint32_t r_key = ibv_inc_rkey(mw->rkey);
    ibv_wr_start(q);
    q->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_bind_mw(q, mw, r_key, &where);
    MUST_NOT(ibv_wr_complete(q));
    printf("ok %u\n", r_key);
}

// QP ID OPCODE FLAGS OFFSET LENGTH REMOTE_ADDR R_KEY IMM_OR_COMPARE SWAP_ADD
static void post(const uint64_t *n) {
    struct pair *own = pair(n[0]);
    struct ibv_qp_ex *q = ibv_qp_to_qp_ex(own->qp);
    MUST(n[2] != IBV_WR_ATOMIC_WRITE || q->wr_atomic_write);
    ibv_wr_start(q);
    q->wr_id = n[1];
    q->wr_flags = n[3];
    switch (n[2]) {
    case IBV_WR_SEND: ibv_wr_send(q); break;
    case IBV_WR_SEND_WITH_IMM: ibv_wr_send_imm(q, htonl(n[8])); break;
    case IBV_WR_SEND_WITH_INV: ibv_wr_send_inv(q, n[8]); break;
    case IBV_WR_RDMA_WRITE: ibv_wr_rdma_write(q, n[7], n[6]); break;
    case IBV_WR_RDMA_WRITE_WITH_IMM: ibv_wr_rdma_write_imm(q, n[7], n[6], htonl(n[8])); break;
    case IBV_WR_RDMA_READ: ibv_wr_rdma_read(q, n[7], n[6]); break;
    case IBV_WR_ATOMIC_CMP_AND_SWP: ibv_wr_atomic_cmp_swp(q, n[7], n[6], n[8], n[9]); break;
    case IBV_WR_ATOMIC_FETCH_AND_ADD: ibv_wr_atomic_fetch_add(q, n[7], n[6], n[9]); break;
    case IBV_WR_ATOMIC_WRITE: ibv_wr_atomic_write(q, n[7], n[6], memory + n[4]); break;
    }
    if (own->ah) ibv_wr_set_ud_addr(q, own->ah, own->peer, Q_KEY);
    if (n[2] != IBV_WR_ATOMIC_WRITE) ibv_wr_set_sge(q, whole->lkey, (uintptr_t)memory + n[4], n[5]);
    MUST_NOT(ibv_wr_complete(q));
    puts("ok");
}

// QP ID OFFSET LENGTH
static void receive(const uint64_t *n) {
    struct ibv_sge buffer = {(uintptr_t)memory + n[2], n[3], whole->lkey};
    struct ibv_recv_wr request = {.wr_id = n[1], .sg_list = &buffer, .num_sge = 1}, *bad;
    MUST_NOT(ibv_post_recv(pair(n[0])->qp, &request, &bad));
    puts("ok");
}

// MILLISECONDS -> nothing, or ID QP OPCODE STATUS LENGTH FLAGS IMM_OR_KEY SOURCE_QP
static void completion(const uint64_t *n) {
    struct ibv_wc wc;
    int count;
    for (uint64_t waited = 0; !(count = ibv_poll_cq(cq, 1, &wc)) && waited < n[0]; waited += 4) usleep(4000);
    MUST(count >= 0);
    if (!count) {
        puts("ok");
        return;
    }
    uint32_t value = wc.wc_flags & IBV_WC_WITH_IMM ? ntohl(wc.imm_data) : wc.invalidated_rkey;
    printf("ok %" PRIu64 " %u %u %u %u %u %u %u\n", wc.wr_id, wc.qp_num, wc.opcode, wc.status, wc.byte_len,
           wc.wc_flags, value, wc.src_qp);
}

// OFFSET LENGTH SEED. The serial port is slow, so bytes are made here and only their sums go back.
static void fill(const uint64_t *n) {
    for (uint64_t i = 0; i < n[1]; i++) {
        uint32_t x = (n[2] + i) * 2654435761u;
        memory[n[0] + i] = (x ^ x >> 15) * 2246822519u >> 24;
    }
    puts("ok");
}

// OFFSET LENGTH -> CRC32
static void sum(const uint64_t *n) {
    uint32_t crc = ~0u;
    for (uint64_t i = 0; i < n[1]; i++) {
        crc ^= memory[n[0] + i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
    }
    printf("ok %u\n", ~crc);
}

static const struct {
    const char *name;
    void (*run)(const uint64_t *);
} commands[] = {
    {"open", open_device}, {"create", create}, {"destroy", destroy}, {"join", join},
    {"region", region}, {"window", window}, {"post", post}, {"receive", receive},
    {"completion", completion}, {"fill", fill}, {"sum", sum},
};

int main(void) {
    char line[512], *name, *word;
    setlinebuf(stdout);
    while (fgets(line, sizeof line, stdin) && (name = strtok(line, " \n"))) {
        uint64_t n[10];
        for (int i = 0; i < 10; i++) n[i] = (word = strtok(NULL, " \n")) ? strtoull(word, NULL, 0) : 0;
        size_t i = 0, count = sizeof commands / sizeof *commands;
        while (i < count && strcmp(name, commands[i].name)) i++;
        if (i < count) commands[i].run(n);
        else printf("error there is no command %s\n", name);
    }
}
