/* Products and dot products, by whichever BLAS it is linked with. */
#include <vector>

extern "C" {
void cblas_dgemm(int order, int, int, int m, int n, int k, double alpha, const double *a, int lda,
                 const double *b, int ldb, double beta, double *c, int ldc);
void cblas_sgemm(int order, int, int, int m, int n, int k, float alpha, const float *a, int lda,
                 const float *b, int ldb, float beta, float *c, int ldc);
void cblas_zgemm(int order, int, int, int m, int n, int k, const void *alpha, const void *a,
                 int lda, const void *b, int ldb, const void *beta, void *c, int ldc);
double cblas_ddot(int n, const double *x, int, const double *y, int);
}

int main()
{
    const int by_rows = 101, as_it_is = 111;
    const double one[2] = {1, 0};
    std::vector<double> a(1 << 20, 0.5), b(a), c(a);
    std::vector<float> x(1 << 20, 0.5), y(x), z(x);
    for (int round = 0; round < 5; round++) {
        for (int n = 7; n < 400; n += n / 4) {
            cblas_dgemm(by_rows, as_it_is, as_it_is, n, n, n, 1, &a[0], n, &b[0], n, 0, &c[0], n);
            cblas_sgemm(by_rows, as_it_is, as_it_is, n, n, n, 1, &x[0], n, &y[0], n, 0, &z[0], n);
            cblas_zgemm(by_rows, as_it_is, as_it_is, n, n, n / 4, one, &a[0], n, &b[0], n, one,
                        &c[0], n);
            cblas_ddot(n * n, &a[0], 1, &b[0], 1);
        }
    }
}
