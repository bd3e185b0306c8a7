/* What termd takes for granted of the structures of macOS. `check` compiles this against Apple's headers. */
#include <mach/task_special_ports.h>
#include <signal.h>
#include <stddef.h>
#include <sys/proc.h>
#include <sys/proc_info.h>
#include <sys/sysctl.h>

#define IS(value, number) _Static_assert((value) == (number), #value)
#define FIELD(name, offset) IS(offsetof(struct kinfo_proc, name), offset)

IS(sizeof(struct kinfo_proc), 648);
FIELD(kp_proc.p_starttime, 0);
FIELD(kp_proc.p_starttime.tv_usec, 8);
FIELD(kp_proc.p_stat, 36);
FIELD(kp_proc.p_pid, 40);
FIELD(kp_proc.p_sigignore, 232);
FIELD(kp_proc.p_sigcatch, 236);
FIELD(kp_proc.p_comm, 243);
FIELD(kp_eproc.e_ucred.cr_uid, 420);
FIELD(kp_eproc.e_ppid, 560);
FIELD(kp_eproc.e_pgid, 564);
IS(MAXCOMLEN, 16);
IS(SSTOP, 4);
IS(SZOMB, 5);
IS(SIGTSTP, 18);

IS(sizeof(struct vnode_fdinfowithpath), 1200);
IS(offsetof(struct vnode_fdinfowithpath, pvip), 24);
IS(PROC_PIDFDVNODEPATHINFO, 2);
IS(TASK_BOOTSTRAP_PORT, 4);
