"""Small kernels, faulty and sound, on which the tracer is compared with Oclgrind.

Each runs as two groups of 8 over `a` and `out` (16 floats) and `idx` (a permutation of 0..15).
In a faulty one, the name begins with the kind of fault, and `//!` marks the line at fault.
"""

import numpy as np

GLOBAL_SIZE, LOCAL_SIZE = 16, 8
HEAD = """__kernel void k(__global float* a, __global float* out, __global int* idx, int n) {
int i = get_global_id(0), l = get_local_id(0);
"""
LOCAL = "barrier(CLK_LOCAL_MEM_FENCE);"
GLOBAL = "barrier(CLK_GLOBAL_MEM_FENCE);"
SYNC = f"int sync(void) {{\n{LOCAL} //!\nreturn 1; }}"


def make_arguments():
    rng = np.random.default_rng(0)
    a = (1 + rng.permutation(16)).astype(np.float32)
    return [a, np.zeros(16, np.float32), rng.permutation(16).astype(np.int32), np.int32(16)]


def make_kernel(*body, before=""):
    return before + "\n" + HEAD + "\n".join(body) + "\n}\n"


def add_bom_and_crlf(source):
    return "\ufeff" + source.replace("\n", "\r\n")


FAULTY = {
    "out_of_bounds past the end": make_kernel("out[i] = a[i + 1]; //!"),
    "out_of_bounds before the start": make_kernel("out[i - 1] = a[i]; //!"),
    "out_of_bounds into the next buffer": make_kernel("out[i] = a[i + 32]; //!"),
    "out_of_bounds by pointer": make_kernel(
        "__global float* p = a + i;", "p++;", "out[i] = *p; //!"
    ),
    "out_of_bounds one past the end": make_kernel(
        "__global float* end = a + n;", "out[i] = *end; //!"
    ),
    "out_of_bounds by chosen pointer": make_kernel("out[i] = (i % 2 ? a + 1 : out)[i]; //!"),
    "out_of_bounds in a helper": make_kernel(
        "out[i] = next(a + i);", before="float next(__global float* p) {\nreturn p[1]; //!\n}"
    ),
    "out_of_bounds in a macro": make_kernel(
        "out[i] = AT(i + 1); //!", before="#define AT(j) \\\n  a[j]"
    ),
    "out_of_bounds after a long comment": make_kernel("/* one\ntwo\n*/ out[i] = a[2 * i]; //!"),
    "out_of_bounds from Windows": add_bom_and_crlf(
        make_kernel("// größer → 大きい", "out[i] = /* é */ a[i + 1]; //!")
    ),
    "out_of_bounds by side effect": make_kernel("int j = i;", "out[i] = a[++j]; //!"),
    "out_of_bounds with the guard last": make_kernel("if (a[i + 1] > 0 && i < 15) out[i] = 1; //!"),
    "out_of_bounds by index": make_kernel("out[i] = a[idx[i] + 1]; //!"),
    "out_of_bounds vload": make_kernel("out[i] = vload4(0, a + i).x; //!"),
    "out_of_bounds vstore": make_kernel("if (i == 0) vstore8((float8)(1), 2, out); //!"),
    "out_of_bounds half": make_kernel("out[i] = vload_half(17 + i, (__global half*)a); //!"),
    "out_of_bounds vector cast": make_kernel("out[i] = ((__global float4*)a)[i].y; //!"),
    "out_of_bounds misaligned": make_kernel("out[i] = (*(__global float4*)(a + 1)).x; //!"),
    "out_of_bounds struct field": make_kernel(
        "out[i] = ((__global pair*)a)[i].y; //!", before="typedef struct { float x, y; } pair;"
    ),
    "out_of_bounds atomic": make_kernel("atomic_inc(idx + i + 1); //!"),
    "out_of_bounds local": make_kernel("__local float t[8];", "t[i] = 1; //!"),
    "out_of_bounds private": make_kernel(
        "float t[4];", "for (int j = 0; j <= 4; j++)", "  t[j] = a[j]; //!", "out[i] = t[0];"
    ),
    "out_of_bounds constant": make_kernel(
        "out[i] = table[l]; //!", before="__constant float table[] = {1, 2, 3};"
    ),
    "out_of_bounds in a row": make_kernel(
        "__local float t[4][4];", "t[1][l] = 1; //!"
    ),
    "out_of_bounds null": make_kernel("__global float* p = 0;", "out[i] = p[i]; //!"),
    "race to one cell": make_kernel("out[0] = a[i]; //!"),
    "race of equal values": make_kernel("out[0] = 1; //!"),
    "race to add": make_kernel("out[l / 2] += a[i]; //!"),
    "race in place": make_kernel("if (i < 15) a[i] = a[i + 1]; //!"),
    "race between groups alone": make_kernel("if (l == 0) out[0] = i; //!"),
    "race across a barrier between groups": make_kernel(
        "out[i] = a[i];", GLOBAL, "a[i] = out[15 - i]; //!"
    ),
    "race with a missing barrier": make_kernel(
        "__local float t[8];", "t[l] = a[i];", "out[i] = t[7 - l]; //!"
    ),
    "race with a missing second barrier": make_kernel(
        "__local float t[8];", "t[l] = a[i];", LOCAL, "float v = t[7 - l];", "t[l] = v; //!"
    ),
    "race with the wrong fence": make_kernel("out[i] = a[i];", LOCAL, "a[i] = out[i ^ 1]; //!"),
    "race of atomic and plain": make_kernel("atomic_inc(idx);", "out[i] = idx[0]; //!"),
    "race on a local scalar": make_kernel("__local int owner;", "owner = l; //!"),
    "race of vectors": make_kernel("if (i < 8) vstore2((float2)(i), 0, out + i); //!"),
    "race of a byte and a word": make_kernel(
        "if (i == 0) idx[0] = 1;", "if (i == 1) ((__global char*)idx)[3] = 1; //!"
    ),
    "uninitialized tile": make_kernel("__local float t[8];", "out[i] = t[l]; //!"),
    "uninitialized half of a tile": make_kernel(
        "__local float t[8];", "if (l < 4) t[l] = a[i];", LOCAL, "out[i] = t[l]; //!"
    ),
    "uninitialized sum": make_kernel("__local float t[8];", "out[i] = (t[l] += a[i]); //!"),
    "uninitialized in the second group": make_kernel(
        "__local float t[8];", "if (i < 8) t[l] = a[i];", LOCAL, "out[i] = t[l]; //!"
    ),
    "barrier in a branch": make_kernel("if (l < 4) {", LOCAL + " //!", "}", "out[i] = 1;"),
    "barrier after a return": make_kernel("if (i >= 13) return;", LOCAL + " //!", "out[i] = 1;"),
    "barrier in uneven loops": make_kernel(
        "for (int j = 0; j <= l; j++) {", "out[i] += 1;", LOCAL + " //!", "}"
    ),
    "barrier in each branch": make_kernel(
        "if (l % 2) {", LOCAL + " //!", "out[i] = 1;", "} else {", LOCAL, "out[i] = 2;", "}"
    ),
    "barrier in a reduction": make_kernel(
        "__local float t[8];",
        "t[l] = a[i];" + LOCAL,
        "for (int s = 4; s > 0; s /= 2)",
        "  if (l < s) { t[l] += t[l + s];",
        LOCAL + " } //!",
        "out[i] = t[0];",
    ),
    "barrier by data": make_kernel("if (a[i] > 8)", LOCAL + " //!", "out[i] = 1;"),
    "barrier by local memory": make_kernel(
        "__local int t[8];", "t[l] = l;", LOCAL, "if (t[7 - l] < 4)", LOCAL + " //!", "out[i] = 1;"
    ),
    "barrier after a return by local memory": make_kernel(
        "__local int t[8];", "t[l] = l;", LOCAL, "if (t[7 - l] == 2) return;", LOCAL + " //!"
    ),
    "barrier skipped by a break": make_kernel(
        "for (int j = 0; j < 4; j++) {", "if (l == 3 && j == 2) break;", LOCAL + " //!", "}", LOCAL
    ),
    "barrier in a helper that some call": make_kernel(
        "if (l < 4) out[i] = sync(a[i]);",
        before=f"float sync(float x) {{\n{LOCAL} //!\nreturn x; }}",
    ),
    "barrier in a helper after a return": make_kernel(
        "if (l == 5) return;", "out[i] = sync(a[i]);",
        before=f"float sync(float x) {{\n{LOCAL} //!\nreturn x; }}",
    ),
    "barrier in a branch of a helper": make_kernel(
        "out[i] = sync(l);", before=f"int sync(int l) {{ if (l == 5)\n{LOCAL} //!\nreturn l; }}"
    ),
    "barrier in a helper that an uneven loop calls": make_kernel(
        "for (int j = l; j < 8; j++) { out[i]++; sync(); }", before=SYNC
    ),
    "barrier in a helper that a loop's step calls": make_kernel(
        "for (int j = 0; j <= l; j += sync()) out[i]++;", before=SYNC
    ),
    "barrier in a helper that a switch skips": make_kernel(
        "for (int j = 0; j < n; j++) { switch (l + j) { case 0: continue; } sync(); }", before=SYNC
    ),
    "barrier in a helper that a short circuit skips": make_kernel(
        "out[i] = l == 3 || sync();", before=SYNC
    ),
    "barrier missing after a copy": make_kernel(
        "__local float t[8];", "async_work_group_copy(t, a, 8, 0); //!", "out[i] = 1;"
    ),
    "race of one lane": make_kernel("if (i < 2) ((__global float4*)out)[0].y = i; //!"),
    "uninitialized scalar": make_kernel("float sum;", "out[i] = (sum += a[i]); //!"),
    "uninitialized on one path": make_kernel("float x;", "if (a[i] > 1) x = 1;", "out[i] = x; //!"),
    "uninitialized array element": make_kernel(
        "float part[2];", "part[0] = 1;", "out[i] = part[i % 2]; //!"
    ),
    "uninitialized field": make_kernel(
        "struct { float x, y; } s;", "s.x = 1;", "out[i] = s.y; //!"
    ),
    "uninitialized lane": make_kernel("float4 v;", "v.xy = a[i];", "out[i] = v.x + v.z; //!"),
    "uninitialized behind a pointer": make_kernel(
        "float x, *p = &x;", "if (i) *p = 1;", "out[i] = x; //!"
    ),
    "uninitialized in a later iteration": make_kernel(
        "for (int j = 0; j < 2; j++) {", "float x;", "if (!j) x = 1;", "out[i] += x; //!", "}"
    ),
    "arithmetic division by zero": make_kernel("out[i] = 10 / (i - 2); //!"),
    "arithmetic remainder in memory": make_kernel("idx[i] %= l; //!"),
    "arithmetic in one lane": make_kernel("int2 v = 9;", "v /= (int2)(1, i); //!", "out[i] = v.y;"),
    "arithmetic overflow": make_kernel("out[i] = (INT_MIN + i) / (15 - n); //!"),
}  # fmt: skip

SOUND = {
    "a barrier in a branch that all take": make_kernel(
        "if (n > 0) {", LOCAL, "out[i] = l;", "}"
    ),
    "a private array outlives barriers in a loop": make_kernel(
        "float kept[2];",
        "for (int k = 0; k < 2; k++) kept[k] = a[i] + k;",
        f"for (int k = 0; k < n; k++) {{ {LOCAL} out[i] += kept[k % 2]; }}",
    ),
    "a private array outlives a barrier behind a pointer": make_kernel(
        "float kept[2], *p = kept;", "p[n % 2] = a[i];", LOCAL, "out[i] = p[n % 2];"
    ),
    "a group leaves together on a local count": make_kernel(
        "__local int live;",
        "if (l == 0) live = 0;",
        LOCAL,
        "if (l == 2) atomic_inc(&live);",
        LOCAL,
        "if (live == 0) return;",
        LOCAL,
        "out[i] = live;",
    ),
    "a group leaves together on a global count": make_kernel(
        "if (l == 7) out[i - l] += 1;", GLOBAL, "if (out[i - l] == 0) return;", LOCAL, "a[i] = 1;"
    ),
    "short circuits": make_kernel(
        "out[i] = (i < 15 && a[i + 1] > 4) + (i == 0 || a[i - 1] > 4) + (i > 99 ? a[-5] : 0);"
    ),
    "side effects": make_kernel("int j = i, m = i;", "out[j++] = a[m--];", "out[--j] += j + m;"),
    "one past the end": make_kernel(
        "for (__global float *p = a, *end = &a[n]; p != end; p++) out[i] += *p;",
        "out[i] += (a + n)[-1] + (&a[n] - a);",
    ),
    "sizeof": make_kernel(
        "float t[5];", "out[i] = sizeof(a[999]) + sizeof t / sizeof *t + vec_step(float4);"
    ),
    "from Windows": add_bom_and_crlf(make_kernel("/* größer \u2028 大 */ out[i] = a[i]; // é")),
    "numbers and macros": make_kernel(
        "int m = i; m ^= 1;",
        "out[i] = 2-NEG + SCALE(a[m]) + 0x1p-2f + .5f + 1e1f + FLT_EPSILON * M_PI_F;",
        before="#define NEG -1\n#define SCALE(f) ((f) * 2.f)",
    ),
    "conditional compilation": make_kernel(
        "#if defined(FLT_MAX) && __OPENCL_VERSION__ >= 120 && !defined(NOTHING)",
        "out[i] = as_float(as_int(a[i]) ^ INT_MIN);",
        "#else", "out[i] = a[99];", "#endif",
    ),
    "helpers": make_kernel(
        "float v = 1;", "add(&v, *at(a, i));", "*at(out, i) = twice(v) + one();",
        before="float twice(float);\n"
        "__global float* at(__global float p[], int j) { return p + j; }\n"
        "static inline void add(float* restrict sum, float x) { *sum += x; }\n"
        "float one(void) { return 1; }\nfloat twice(float x) { return 2 * x; }",
    ),
    "private pointers": make_kernel(
        "float t[2] = {a[i], 1}, x = 2, *p = t, *q = second(t);", "Floats r = (float*)&x;",
        "out[i] = *p + *q + *r + first(t);",
        before="typedef float* Floats;\nfloat first(const float t[2]) { return t[0]; }\n"
        "float* second(__private float* t) { return t + 1; }",
    ),
    "swapped pointers": make_kernel(
        "__local float t[8], u[8];", "__local float *from = t, *to = u;", "t[l] = a[i];",
        "for (int s = 1; s < 8; s *= 2) {", LOCAL,
        "to[l] = from[l] + (l >= s ? from[l - s] : 0);",
        "__local float* swap = from; from = to; to = swap; }", "out[i] = from[l];",
    ),
    "pointers in arrays and structs": make_kernel(
        "__global float* both[2] = {a, out};", "struct { __global float* p; } s = {both[1]};",
        "s.p[i] = both[0][i];",
    ),
    "vectors": make_kernel(
        "if (i < 4) { __global float4* v = (__global float4*)out;",
        "v[i] = vload4(i, a).wzyx; v[i].x = 7; v[i].hi.y += 1; v[i].s12 *= 2; }",
    ),
    "three lanes": make_kernel("if (i < 5) vstore3(vload3(i, a + 1), i, out + 1);"),
    "private vectors": make_kernel(
        "float16 t[2];", "#pragma unroll", "for (int j = 0; j < 2; j++) t[j] = vload16(0, a) + j;",
        "t[1].s3 = i;", "out[i] = t[1].s3 + ((float*)t)[i];",
    ),
    "halves": make_kernel(
        "ushort t[4];", "vstore_half4_rte(vload4(i / 4, a), 0, (half*)t);",
        "out[i] = vload_half(i % 4, (half*)t);",
    ),
    "structs": make_kernel(
        "__local cell t[8];", "t[l].tag = l; t[l].v[0] = a[i]; (t + l)->v[1] = 2;", LOCAL,
        "cell c = t[7 - l];", "c.v[l % 2]++;", "out[i] = c.tag + c.v[0] * c.v[1];",
        before="typedef struct { char tag; float v[2]; } cell;",
    ),
    "fields apart": make_kernel(
        "__global struct pair* p = (__global struct pair*)out + i / 2;",
        "if (i % 2) p->y = 1; else p->x = 2;", before="struct pair { float x, y; };",
    ),
    "lanes apart": make_kernel(
        "__global float4* v = (__global float4*)out + i / 2;",
        "if (i < 8) { if (i % 2) v->yw = a[i]; else { (*v).x = 1; v[0].hi.x += 2; } }",
    ),
    "set on every path that reads": make_kernel(
        "float x, t[2]; float4 v; struct { char tag; float y; } s, copy;", "(void)x;",
        "if (i % 2) { x = 1; t[1] = 2; }", "v.lo = 3; s.tag = 1; s.y = 4; copy = s;",
        "out[i] = (i % 2 ? x + t[1] : 0) + v.y + copy.y;",
    ),
    "guarded divisions": make_kernel(
        "const int size = 8 / (1 + 1);", "int t[size], m = 100;", "t[0] = l ? 7 % l : 0;",
        "if (i) m /= i;", "idx[i] /= -1;",
        "out[i] = t[0] + m + a[i] / 0.5f + (6 / (int2)(n, 1)).y;",
    ),
    "names that the instrumentation uses": make_kernel(
        "float min = INFINITY, tracer_0 = 1, tracer_ = 2, TRACER_BEGIN = 3, tracer0_1 = 4;",
        "int get_group_id = 5, atomic_inc = 6, size_t = 7, uint;", "uint = size_t / atomic_inc;",
        "__local float clz[8];", "clz[l] = a[i];", LOCAL, "min = fmin(min, clz[7 - l]);",
        "out[i] = tracer_open(min) + tracer_0 + tracer_ + TRACER_BEGIN + tracer0_1 + get_group_id;",
        before="float tracer_open(float tracer_line) { return tracer_line; }",
    ),
    "a split branch with no barrier taken": make_kernel(
        f"if (l < 4) {{ if (n < 0) {LOCAL} if (n < 0) return; out[i] = 1; }}", LOCAL, "out[i] += 2;"
    ),
    "barriers in nested loops and helpers": make_kernel(
        "__local float t[8];", "float sum = a[i];",
        "for (int j = 0; j < 3; j++) { if (j == 1) continue;",
        f"for (int k = 0; k < j; k++) {{ sum += 1; {LOCAL} }}",
        "float total = reduce(t, l, sum);", "if (j) sum += reduce(t, l, 1) + total; }",
        "out[i] = sum;",
        before="float reduce(__local float* t, int l, float x) { t[l] = x;\n"
        f"for (int s = 4; s; s /= 2) {{ {LOCAL} if (l < s) t[l] += t[l + s]; }}\n"
        f"{LOCAL} x = t[0]; {LOCAL} return x; }}",
    ),
    "barriers in helpers under every kind of condition": make_kernel(
        "int j = 0;", "do out[i] += sync() + (l > 2 && a[i] > 8); while (++j < 2);",
        "switch (n) { case 1: out[i] = 9; case 16: case 4: sync(); default: out[i] += l; }",
        "out[i] += (n ? sync() : 5) + (!n || sync());", before=SYNC,
    ),
    "bytes apart": make_kernel("((__global uchar*)idx)[i] = i;"),
    "atomics": make_kernel("atomic_add(&idx[0], (int)a[i]);", "atomic_max(idx + 1, i);"),
    "compare and swap": make_kernel(
        "int seen = 0, old;",
        "while ((old = atomic_cmpxchg((__global int*)out, seen, seen + i)) != seen) seen = old;",
    ),
    "local counter": make_kernel(
        "__local int count;", "if (l == 0) count = 0;", LOCAL,
        "if (a[i] > 8) atomic_inc(&count);", LOCAL, "out[i] = count;",
    ),
    "reduction": make_kernel(
        "__local float t[8];", "t[l] = a[i];",
        "for (int s = 4; s > 0; s >>= 1) {", LOCAL, "if (l < s) t[l] += t[l + s]; }",
        "if (l == 0) out[get_group_id(0)] = t[0];",
    ),
    "transpose": make_kernel(
        "__local float t[2][4];", "t[l / 4][l % 4] = a[i];", LOCAL,
        "__local float* end = &t[1][4];", "out[i] = t[l % 2][l / 2] + end[-1];",
    ),
    "global fence": make_kernel("out[i] = a[i];", GLOBAL, "a[i] = out[i ^ 1];"),
    "barrier for one group": make_kernel("if (get_group_id(0) == 0) {", LOCAL, "}", "out[i] = 1;"),
    "barrier in a helper": make_kernel(
        "__local float t[8];", "out[i] = mirror(t, l, a[i]);",
        before=f"float mirror(__local float* t, int l, float v) {{ t[l] = v; {LOCAL} "
        "return t[7 - l]; }",
    ),
    "barrier controlled by local memory": make_kernel(
        "__local int rounds;", "if (l == 7) rounds = 3;", LOCAL,
        "for (int j = 0; j < rounds; j++) { out[i] += j;", LOCAL, "}",
    ),
    "return after the last barrier": make_kernel(LOCAL, "if (i >= 13) return;", "out[i] = a[i];"),
    "constant tables": make_kernel(
        "__constant float* p = table + 1;", "float t[SIZE] = {1, 2};",
        'out[i] = p[i % 2] + t[1] + "abc"[i % 3] + (int[]){4, 5}[i % 2];',
        before="enum { SIZE = 2 };\n__constant float table[] = {1, 2, 3};",
    ),
    "results through pointers": make_kernel(
        "float whole;", "int power;", "float part = modf(a[i] / 4, &whole);",
        "part += frexp(a[i], &power) + fract(a[i] / 2, out + i);",
        "out[i] += part + whole + power;",
    ),
    "every loop": make_kernel(
        "int j = 0;", "do j++; while (j < 3);", "while (j++ < 5);",
        "if (i % 2) for (;;) { if (++j > 9) break; else continue; } else j = 1;",
        "again: if (++j % 4) goto again;",
        "switch (l) { case 0: for (int m = 0; m < 2; m++) j++; break; default: j--; }",
        "out[i] = j;",
    ),
    "chained assignments": make_kernel(
        "out[i] = a[i] = idx[i]++ + 1;", "a[i] = (out[i] *= 2, --idx[i]);"
    ),
    "scatter": make_kernel("prefetch(a + 999, 4);", "out[idx[i]] = i[a];"),
    "same name twice": make_kernel(
        "{ int t[1] = {1}; out[i] = t[0]; }", "{ int t[9] = {0}; out[i] += t[8]; }"
    ),
    "overloads": make_kernel(
        "typedef float pair[2];", "pair t[2] = {{1, 2}, {3, 4}};",
        "out[i] = max(first(t[1]), first(a + i)); // goes on \\", "out[i] = a[99];",
        before="__attribute__((overloadable)) float first(float* p) { return *p; }\n"
        "__attribute__((overloadable)) float first(__global float* p) { return *p; }",
    ),
    "a pragma first": HEAD.replace("{\n", "{\n#pragma OPENCL FP_CONTRACT OFF\n") + "out[i] = l; }",
    "unions": make_kernel("union { float f; uchar b[4]; } u;", "u.f = a[i];", "out[i] = u.b[3];"),
    "asynchronous copies": make_kernel(
        "__local float t[8];", "int first = i - l;",
        "event_t copied = async_work_group_copy(t, a + first, 8, 0);",
        "wait_group_events(1, &copied);", "a[i] = t[7 - l];",
        "copied = async_work_group_strided_copy(out + first, t, 4, 2, 0);",
        "wait_group_events(1, &copied);",
    ),
}  # fmt: skip

SAMPLES = FAULTY | SOUND
