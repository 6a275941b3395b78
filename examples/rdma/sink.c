// The host's side of the application `stream`: it connects, checks or saves the data, and shows the rate.
//
//   cc -O2 -o sink sink.c -lrdmacm -libverbs
//   sink [-o FILE] [-c] [-n BYTES] [-p MILLISECONDS] ADDRESS
//
// -o saves the data, and -c checks that it is 32-bit words that count up. It ends after BYTES, or else
// with the first packet (tlast). -p pauses for so long after each ringful, as a slow host would.
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// The port and the block are the application's. The ring is ours to size, up to 65535 slots.
#define PORT "7180"
#define ENDS_PACKET 0x80000000u
enum { BLOCK = 4096, SLOTS = 64, BATCH = SLOTS / 4 };

static uint32_t ring[SLOTS][BLOCK / 4];

static void check(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "sink: %s%s%s\n", what, errno ? ": " : "", errno ? strerror(errno) : "");
    exit(1);
}

static int usage(void) {
    fputs("usage: sink [-o FILE] [-c] [-n BYTES] [-p MILLISECONDS] ADDRESS\n", stderr);
    return 2;
}

static uint64_t number(const char *text) {
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end) exit(usage());
    return value;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

// A Write with immediate data uses up a receive, though not its buffer.
static void expect_block(struct rdma_cm_id *id) {
    struct ibv_recv_wr request = {0}, *bad;
    check(!(errno = ibv_post_recv(id->qp, &request, &bad)), "posting a receive");
}

// Tells the FPGA how many blocks we are done with, so that it may write their slots again.
static void give_credit(struct rdma_cm_id *id, uint32_t blocks) {
    struct ibv_send_wr request = {.opcode = IBV_WR_SEND_WITH_IMM, .imm_data = htobe32(blocks)}, *bad;
    struct ibv_wc wc;
    check(!(errno = ibv_post_send(id->qp, &request, &bad)), "posting a credit");
    check(rdma_get_send_comp(id, &wc) == 1, "waiting for a credit");
    errno = 0;
    check(wc.status == IBV_WC_SUCCESS, ibv_wc_status_str(wc.status));
}

static struct rdma_cm_id *connect_to(const char *address) {
    struct rdma_addrinfo hints = {.ai_port_space = RDMA_PS_TCP}, *info;
    struct ibv_qp_init_attr init = {.cap = {.max_send_wr = 1, .max_recv_wr = SLOTS, .max_recv_sge = 1}, .sq_sig_all = 1};
    struct rdma_cm_id *id;
    struct ibv_mr *mr;
    check(!rdma_getaddrinfo(address, PORT, &hints, &info), address);
    check(!rdma_create_ep(&id, info, NULL, &init), "finding the FPGA");
    check((mr = rdma_reg_write(id, ring, sizeof ring)), "registering the ring");
    for (int slot = 0; slot < SLOTS; slot++) expect_block(id);

    struct {
        uint64_t address;
        uint32_t r_key;
        uint16_t slots, reserved;
    } description = {htobe64((uintptr_t)ring), htobe32(mr->rkey), htobe16(SLOTS), 0};
    struct rdma_conn_param param = {
        .private_data = &description, .private_data_len = sizeof description, .retry_count = 7, .rnr_retry_count = 7,
    };
    check(!rdma_connect(id, &param), "connecting");
    return id;
}

int main(int argc, char **argv) {
    const char *path = NULL;
    bool counts = false;
    uint64_t wanted = 0, pause = 0;
    for (int option; (option = getopt(argc, argv, "o:cn:p:")) != -1;) {
        if (option == 'o') path = optarg;
        else if (option == 'c') counts = true;
        else if (option == 'n') wanted = number(optarg);
        else if (option == 'p') pause = number(optarg);
        else return usage();
    }
    if (optind != argc - 1) return usage();
    struct rdma_cm_id *id = connect_to(argv[optind]);
    FILE *file = NULL;
    check(!path || (file = fopen(path, "wb")), path);

    uint64_t total = 0;
    uint32_t blocks = 0, next_word = 0;
    double start = now();
    for (bool is_over = false; !is_over;) {
        struct ibv_wc wc;
        check(rdma_get_recv_comp(id, &wc) == 1, "waiting for a block");
        errno = 0;
        check(wc.status == IBV_WC_SUCCESS, ibv_wc_status_str(wc.status));
        uint32_t imm = be32toh(wc.imm_data), *words = ring[blocks % SLOTS];
        check(!((imm ^ blocks) & ~ENDS_PACKET) && wc.byte_len <= BLOCK, "a block is out of order, or too long");
        size_t length = wanted && wanted - total < wc.byte_len ? wanted - total : wc.byte_len;
        if (!total) next_word = le32toh(words[0]);
        for (size_t i = 0; counts && i < length / 4; i++) check(le32toh(words[i]) == next_word++, "the count is broken");
        check(!file || fwrite(words, 1, length, file) == length, path);
        total += length;
        is_over = wanted ? total == wanted : imm & ENDS_PACKET;
        expect_block(id);
        if (++blocks % SLOTS == 0) usleep(1000 * pause);
        if (blocks % BATCH == 0) give_credit(id, blocks);
    }
    double seconds = now() - start;
    check(!file || !fclose(file), path);
    printf("%" PRIu64 " bytes%s in %.1f s: %.3g Mb/s\n", total, counts ? ", all in order," : "", seconds, total * 8e-6 / seconds);
    rdma_disconnect(id);
}
