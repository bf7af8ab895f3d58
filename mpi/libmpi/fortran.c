//go:build libmpi && !libmpi_backend

// The conversions of handles, and what MPICH's Fortran library expects of the C one.
#include <string.h>

#include "front.h"
#include "unsupported.h"

// A handle is the same integer in both languages.
#define CONVERSIONS(name, Handle) \
	DEFINE(MPI_Fint, name##_c2f, (Handle handle)) { return handle; } \
	DEFINE(Handle, name##_f2c, (MPI_Fint handle)) { return handle; } \
	DEFINE(int, name##_toint, (Handle handle)) { return handle; } \
	DEFINE(Handle, name##_fromint, (int handle)) { return handle; }
CONVERSIONS(Comm, MPI_Comm)
CONVERSIONS(Errhandler, MPI_Errhandler)
CONVERSIONS(Group, MPI_Group)
CONVERSIONS(Info, MPI_Info)
CONVERSIONS(Message, MPI_Message)
CONVERSIONS(Op, MPI_Op)
CONVERSIONS(Request, MPI_Request)
CONVERSIONS(Session, MPI_Session)
CONVERSIONS(Type, MPI_Datatype)
CONVERSIONS(Win, MPI_Win)

// No file can be opened, so the only handle is the null one, which is 0 in Fortran.
DEFINE(MPI_Fint, File_c2f, (MPI_File file)) { return (void)file, 0; }
DEFINE(MPI_File, File_f2c, (MPI_Fint file)) { return (void)file, MPI_FILE_NULL; }
DEFINE(int, File_toint, (MPI_File file)) { return (void)file, 0; }
DEFINE(MPI_File, File_fromint, (int file)) { return (void)file, MPI_FILE_NULL; }

// A status has one layout in all three forms.
#define STATUS_CONVERSION(name, From, To) \
	FUNCTION(Status_##name, NO_COMM, (const From *from, To *to), \
		STATUS((const MPI_Status *)from) && STATUS((MPI_Status *)to) ? (memcpy(to, from, sizeof(MPI_Status)), MPI_SUCCESS) : MPI_ERR_ARG)
STATUS_CONVERSION(c2f, MPI_Status, MPI_Fint)
STATUS_CONVERSION(f2c, MPI_Fint, MPI_Status)
STATUS_CONVERSION(c2f08, MPI_Status, MPI_F08_status)
STATUS_CONVERSION(f082c, MPI_F08_status, MPI_Status)
STATUS_CONVERSION(f2f08, MPI_Fint, MPI_F08_status)
STATUS_CONVERSION(f082f, MPI_F08_status, MPI_Fint)

// The Fortran library says in which language an attribute is, and wraps the callbacks of its keys.
#define ATTRIBUTES(Kind, on, comm) \
	int MPII_##Kind##_set_attr(int handle, int key, void *value, int language) { \
		int code = GO(Set_attr)(on, handle, key, ADDRESS(value), language); \
		return code ? nempi_raise("MPI_" #Kind "_set_attr", comm, code) : MPI_SUCCESS; \
	} \
	int MPII_##Kind##_get_attr(int handle, int key, void *value, int *flag, int language) { \
		int code = GO(Get_attr)(on, handle, key, INTS((void **)value), INTS(flag), language); \
		return code ? nempi_raise("MPI_" #Kind "_get_attr", comm, code) : MPI_SUCCESS; \
	}
ATTRIBUTES(Comm, NEMPI_ON_COMM, handle)
ATTRIBUTES(Type, NEMPI_ON_TYPE, NO_COMM)

void MPII_Keyval_set_proxy(int key, void (*copy)(void), void (*drop)(void)) { (void)GO(Keyval_set_proxy)(key, ADDRESS(copy), ADDRESS(drop)); }

// The Fortran and C++ libraries need these to load.
#define LEFT_OUT(name, call) \
	int name(void) { return nempi_unsupported(call, NO_COMM); }
LEFT_OUT(MPII_Win_get_attr, "MPI_Win_get_attr")
LEFT_OUT(MPII_Win_set_attr, "MPI_Win_set_attr")
LEFT_OUT(MPII_Grequest_set_lang_f77, "MPI_Grequest_start in Fortran")
LEFT_OUT(MPII_Op_set_cxx, "MPI::Op::Init")
LEFT_OUT(MPII_Errhandler_set_cxx, "MPI::Comm::Create_errhandler")

// Programs and the Fortran library compare arguments with these, or with their addresses.
MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ[1];
MPI_F08_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ, *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
int MPIR_F08_MPI_IN_PLACE, MPIR_F08_MPI_BOTTOM, MPIR_C_MPI_UNWEIGHTED, MPIR_C_MPI_WEIGHTS_EMPTY;
int *const MPI_UNWEIGHTED = &MPIR_C_MPI_UNWEIGHTED, *const MPI_WEIGHTS_EMPTY = &MPIR_C_MPI_WEIGHTS_EMPTY;
struct MPIR_T_pvar_handle_s *const MPI_T_PVAR_ALL_HANDLES;
MPI_Fint MPIR_fortran_false = 0, MPIR_fortran_true = 1;
