/* Start and end, errors, info objects, attributes, memory, and handles as integers. */

ONWARD_MPI_DECLARE(Init, (int* argc, char*** argv));
ONWARD_MPI_DECLARE(Init_thread, (int* argc, char*** argv, int wanted, int* provided));
ONWARD_MPI_DECLARE(Finalize, (void));
ONWARD_MPI_DECLARE(Abort, (MPI_Comm comm, int code));
ONWARD_MPI_DECLARE(Initialized, (int* flag));
ONWARD_MPI_DECLARE(Finalized, (int* flag));
ONWARD_MPI_DECLARE(Query_thread, (int* provided));
ONWARD_MPI_DECLARE(Is_thread_main, (int* flag));
ONWARD_MPI_DECLARE(Get_version, (int* version, int* subversion));
ONWARD_MPI_DECLARE(Get_library_version, (char* version, int* length));
ONWARD_MPI_DECLARE(Get_processor_name, (char* name, int* length));
ONWARD_MPI_DECLARE_RETURNING(double, Wtime, (void));
ONWARD_MPI_DECLARE_RETURNING(double, Wtick, (void));
ONWARD_MPI_DECLARE(Pcontrol, (int level, ...));
#ifdef MPI_ABI_VERSION
ONWARD_MPI_DECLARE(Abi_get_version, (int* version, int* subversion));
#endif

ONWARD_MPI_DECLARE(Comm_create_errhandler,
                   (MPI_Comm_errhandler_function * function, MPI_Errhandler* result));
ONWARD_MPI_DECLARE(File_create_errhandler,
                   (MPI_File_errhandler_function * function, MPI_Errhandler* result));
ONWARD_MPI_DECLARE(Win_create_errhandler,
                   (MPI_Win_errhandler_function * function, MPI_Errhandler* result));
ONWARD_MPI_DECLARE(Errhandler_create,
                   (MPI_Comm_errhandler_function * function, MPI_Errhandler* result));
ONWARD_MPI_DECLARE(Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler));
ONWARD_MPI_DECLARE(File_set_errhandler, (MPI_File file, MPI_Errhandler handler));
ONWARD_MPI_DECLARE(Win_set_errhandler, (MPI_Win win, MPI_Errhandler handler));
ONWARD_MPI_DECLARE(Errhandler_set, (MPI_Comm comm, MPI_Errhandler handler));
ONWARD_MPI_DECLARE(Comm_get_errhandler, (MPI_Comm comm, MPI_Errhandler* handler));
ONWARD_MPI_DECLARE(File_get_errhandler, (MPI_File file, MPI_Errhandler* handler));
ONWARD_MPI_DECLARE(Win_get_errhandler, (MPI_Win win, MPI_Errhandler* handler));
ONWARD_MPI_DECLARE(Errhandler_get, (MPI_Comm comm, MPI_Errhandler* handler));
ONWARD_MPI_DECLARE(Comm_call_errhandler, (MPI_Comm comm, int code));
ONWARD_MPI_DECLARE(File_call_errhandler, (MPI_File file, int code));
ONWARD_MPI_DECLARE(Win_call_errhandler, (MPI_Win win, int code));
ONWARD_MPI_DECLARE(Errhandler_free, (MPI_Errhandler * errhandler));
ONWARD_MPI_DECLARE(Error_class, (int code, int* result));
ONWARD_MPI_DECLARE(Error_string, (int code, char* text, int* length));
ONWARD_MPI_DECLARE(Add_error_class, (int* result));
ONWARD_MPI_DECLARE(Add_error_code, (int of_class, int* result));
ONWARD_MPI_DECLARE(Add_error_string, (int code, const char* text));

ONWARD_MPI_DECLARE(Info_create, (MPI_Info * info));
ONWARD_MPI_DECLARE(Info_dup, (MPI_Info info, MPI_Info* copy));
ONWARD_MPI_DECLARE(Info_free, (MPI_Info * info));
ONWARD_MPI_DECLARE(Info_set, (MPI_Info info, const char* key, const char* value));
ONWARD_MPI_DECLARE(Info_delete, (MPI_Info info, const char* key));
ONWARD_MPI_DECLARE(Info_get, (MPI_Info info, const char* key, int length, char* value, int* flag));
ONWARD_MPI_DECLARE(Info_get_string,
                   (MPI_Info info, const char* key, int* size, char* value, int* flag));
ONWARD_MPI_DECLARE(Info_get_valuelen, (MPI_Info info, const char* key, int* length, int* flag));
ONWARD_MPI_DECLARE(Info_get_nkeys, (MPI_Info info, int* count));
ONWARD_MPI_DECLARE(Info_get_nthkey, (MPI_Info info, int n, char* key));

ONWARD_MPI_DECLARE(Comm_create_keyval,
                   (MPI_Comm_copy_attr_function * on_copy, MPI_Comm_delete_attr_function* on_delete,
                    int* key, void* extra));
ONWARD_MPI_DECLARE(Comm_free_keyval, (int* key));
ONWARD_MPI_DECLARE(Comm_set_attr, (MPI_Comm comm, int key, void* value));
ONWARD_MPI_DECLARE(Comm_get_attr, (MPI_Comm comm, int key, void* value, int* flag));
ONWARD_MPI_DECLARE(Comm_delete_attr, (MPI_Comm comm, int key));
ONWARD_MPI_DECLARE(Comm_set_name, (MPI_Comm comm, const char* name));
ONWARD_MPI_DECLARE(Comm_get_name, (MPI_Comm comm, char* name, int* length));
ONWARD_MPI_DECLARE(Type_create_keyval,
                   (MPI_Type_copy_attr_function * on_copy, MPI_Type_delete_attr_function* on_delete,
                    int* key, void* extra));
ONWARD_MPI_DECLARE(Type_free_keyval, (int* key));
ONWARD_MPI_DECLARE(Type_set_attr, (MPI_Datatype type, int key, void* value));
ONWARD_MPI_DECLARE(Type_get_attr, (MPI_Datatype type, int key, void* value, int* flag));
ONWARD_MPI_DECLARE(Type_delete_attr, (MPI_Datatype type, int key));
ONWARD_MPI_DECLARE(Type_set_name, (MPI_Datatype type, const char* name));
ONWARD_MPI_DECLARE(Type_get_name, (MPI_Datatype type, char* name, int* length));
ONWARD_MPI_DECLARE(Win_create_keyval,
                   (MPI_Win_copy_attr_function * on_copy, MPI_Win_delete_attr_function* on_delete,
                    int* key, void* extra));
ONWARD_MPI_DECLARE(Win_free_keyval, (int* key));
ONWARD_MPI_DECLARE(Win_set_attr, (MPI_Win win, int key, void* value));
ONWARD_MPI_DECLARE(Win_get_attr, (MPI_Win win, int key, void* value, int* flag));
ONWARD_MPI_DECLARE(Win_delete_attr, (MPI_Win win, int key));
ONWARD_MPI_DECLARE(Win_set_name, (MPI_Win win, const char* name));
ONWARD_MPI_DECLARE(Win_get_name, (MPI_Win win, char* name, int* length));
ONWARD_MPI_DECLARE(Keyval_create, (MPI_Copy_function * on_copy, MPI_Delete_function* on_delete,
                                   int* key, void* extra));
ONWARD_MPI_DECLARE(Keyval_free, (int* key));
ONWARD_MPI_DECLARE(Attr_put, (MPI_Comm comm, int key, void* value));
ONWARD_MPI_DECLARE(Attr_get, (MPI_Comm comm, int key, void* value, int* flag));
ONWARD_MPI_DECLARE(Attr_delete, (MPI_Comm comm, int key));

ONWARD_MPI_DECLARE(Alloc_mem, (MPI_Aint size, MPI_Info info, void* base));
ONWARD_MPI_DECLARE(Free_mem, (void* base));

#ifdef MPI_ABI_VERSION
ONWARD_MPI_DECLARE_RETURNING(int, Comm_toint, (MPI_Comm handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Comm, Comm_fromint, (int number));
ONWARD_MPI_DECLARE_RETURNING(int, Errhandler_toint, (MPI_Errhandler handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Errhandler, Errhandler_fromint, (int number));
ONWARD_MPI_DECLARE_RETURNING(int, File_toint, (MPI_File handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_File, File_fromint, (int number));
ONWARD_MPI_DECLARE_RETURNING(int, Group_toint, (MPI_Group handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Group, Group_fromint, (int number));
ONWARD_MPI_DECLARE_RETURNING(int, Info_toint, (MPI_Info handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Info, Info_fromint, (int number));
ONWARD_MPI_DECLARE_RETURNING(int, Message_toint, (MPI_Message handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Message, Message_fromint, (int number));
ONWARD_MPI_DECLARE_RETURNING(int, Op_toint, (MPI_Op handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Op, Op_fromint, (int number));
ONWARD_MPI_DECLARE_RETURNING(int, Request_toint, (MPI_Request handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Request, Request_fromint, (int number));
ONWARD_MPI_DECLARE_RETURNING(int, Type_toint, (MPI_Datatype handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Datatype, Type_fromint, (int number));
ONWARD_MPI_DECLARE_RETURNING(int, Win_toint, (MPI_Win handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Win, Win_fromint, (int number));
#else
ONWARD_MPI_DECLARE_RETURNING(MPI_Fint, Comm_c2f, (MPI_Comm handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Comm, Comm_f2c, (MPI_Fint number));
ONWARD_MPI_DECLARE_RETURNING(MPI_Fint, Errhandler_c2f, (MPI_Errhandler handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Errhandler, Errhandler_f2c, (MPI_Fint number));
ONWARD_MPI_DECLARE_RETURNING(MPI_Fint, File_c2f, (MPI_File handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_File, File_f2c, (MPI_Fint number));
ONWARD_MPI_DECLARE_RETURNING(MPI_Fint, Group_c2f, (MPI_Group handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Group, Group_f2c, (MPI_Fint number));
ONWARD_MPI_DECLARE_RETURNING(MPI_Fint, Info_c2f, (MPI_Info handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Info, Info_f2c, (MPI_Fint number));
ONWARD_MPI_DECLARE_RETURNING(MPI_Fint, Message_c2f, (MPI_Message handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Message, Message_f2c, (MPI_Fint number));
ONWARD_MPI_DECLARE_RETURNING(MPI_Fint, Op_c2f, (MPI_Op handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Op, Op_f2c, (MPI_Fint number));
ONWARD_MPI_DECLARE_RETURNING(MPI_Fint, Request_c2f, (MPI_Request handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Request, Request_f2c, (MPI_Fint number));
ONWARD_MPI_DECLARE_RETURNING(MPI_Fint, Type_c2f, (MPI_Datatype handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Datatype, Type_f2c, (MPI_Fint number));
ONWARD_MPI_DECLARE_RETURNING(MPI_Fint, Win_c2f, (MPI_Win handle));
ONWARD_MPI_DECLARE_RETURNING(MPI_Win, Win_f2c, (MPI_Fint number));
ONWARD_MPI_DECLARE(Status_c2f, (const MPI_Status* status, MPI_Fint* numbers));
ONWARD_MPI_DECLARE(Status_f2c, (const MPI_Fint* numbers, MPI_Status* status));
#endif
