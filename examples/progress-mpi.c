/* MPI: one line after each step that all ranks have finished. A step here reads a file that is named. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 1; step < argc; step++) {
        long size = 0, total = 0;
        FILE *file = rank == 0 ? fopen(argv[step], "rb") : NULL;
        while (file && getc(file) != EOF)
            size++;
        if (file)
            fclose(file);
        /* Print only after a collective call, so that one stuck rank silences the whole job. */
        MPI_Allreduce(&size, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        if (rank == 0) {
            printf("done: %s %ld\n", argv[step], total);
            fflush(stdout);
        }
    }
    return MPI_Finalize();
}
