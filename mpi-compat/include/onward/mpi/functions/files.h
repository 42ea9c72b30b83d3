/* File I/O. */

ONWARD_MPI_DECLARE(File_open,
                   (MPI_Comm comm, const char* name, int mode, MPI_Info info, MPI_File* file));
ONWARD_MPI_DECLARE(File_close, (MPI_File * file));
ONWARD_MPI_DECLARE(File_delete, (const char* name, MPI_Info info));
ONWARD_MPI_DECLARE(File_set_size, (MPI_File file, MPI_Offset size));
ONWARD_MPI_DECLARE(File_preallocate, (MPI_File file, MPI_Offset size));
ONWARD_MPI_DECLARE(File_get_size, (MPI_File file, MPI_Offset* size));
ONWARD_MPI_DECLARE(File_get_group, (MPI_File file, MPI_Group* group));
ONWARD_MPI_DECLARE(File_get_amode, (MPI_File file, int* mode));
ONWARD_MPI_DECLARE(File_set_info, (MPI_File file, MPI_Info info));
ONWARD_MPI_DECLARE(File_get_info, (MPI_File file, MPI_Info* info));
ONWARD_MPI_DECLARE(File_set_atomicity, (MPI_File file, int flag));
ONWARD_MPI_DECLARE(File_get_atomicity, (MPI_File file, int* flag));
ONWARD_MPI_DECLARE(File_sync, (MPI_File file));

ONWARD_MPI_DECLARE(File_set_view,
                   (MPI_File file, MPI_Offset displacement, MPI_Datatype elementary_type,
                    MPI_Datatype file_type, const char* representation, MPI_Info info));
ONWARD_MPI_DECLARE(File_get_view,
                   (MPI_File file, MPI_Offset* displacement, MPI_Datatype* elementary_type,
                    MPI_Datatype* file_type, char* representation));
ONWARD_MPI_DECLARE(File_get_type_extent, (MPI_File file, MPI_Datatype type, MPI_Aint* extent));
ONWARD_MPI_DECLARE(File_get_byte_offset,
                   (MPI_File file, MPI_Offset offset, MPI_Offset* displacement));
ONWARD_MPI_DECLARE(File_seek, (MPI_File file, MPI_Offset offset, int whence));
ONWARD_MPI_DECLARE(File_get_position, (MPI_File file, MPI_Offset* offset));
ONWARD_MPI_DECLARE(File_seek_shared, (MPI_File file, MPI_Offset offset, int whence));
ONWARD_MPI_DECLARE(File_get_position_shared, (MPI_File file, MPI_Offset* offset));

ONWARD_MPI_DECLARE(File_read_at, (MPI_File file, MPI_Offset offset, void* buffer, int count,
                                  MPI_Datatype type, MPI_Status* status));
ONWARD_MPI_DECLARE(File_write_at, (MPI_File file, MPI_Offset offset, const void* buffer, int count,
                                   MPI_Datatype type, MPI_Status* status));
ONWARD_MPI_DECLARE(File_read_at_all, (MPI_File file, MPI_Offset offset, void* buffer, int count,
                                      MPI_Datatype type, MPI_Status* status));
ONWARD_MPI_DECLARE(File_write_at_all, (MPI_File file, MPI_Offset offset, const void* buffer,
                                       int count, MPI_Datatype type, MPI_Status* status));
ONWARD_MPI_DECLARE(File_iread_at, (MPI_File file, MPI_Offset offset, void* buffer, int count,
                                   MPI_Datatype type, MPI_Request* request));
ONWARD_MPI_DECLARE(File_iwrite_at, (MPI_File file, MPI_Offset offset, const void* buffer, int count,
                                    MPI_Datatype type, MPI_Request* request));
ONWARD_MPI_DECLARE(File_iread_at_all, (MPI_File file, MPI_Offset offset, void* buffer, int count,
                                       MPI_Datatype type, MPI_Request* request));
ONWARD_MPI_DECLARE(File_iwrite_at_all, (MPI_File file, MPI_Offset offset, const void* buffer,
                                        int count, MPI_Datatype type, MPI_Request* request));
ONWARD_MPI_DECLARE(File_read_at_all_begin,
                   (MPI_File file, MPI_Offset offset, void* buffer, int count, MPI_Datatype type));
ONWARD_MPI_DECLARE(File_read_at_all_end, (MPI_File file, void* buffer, MPI_Status* status));
ONWARD_MPI_DECLARE(File_write_at_all_begin, (MPI_File file, MPI_Offset offset, const void* buffer,
                                             int count, MPI_Datatype type));
ONWARD_MPI_DECLARE(File_write_at_all_end, (MPI_File file, const void* buffer, MPI_Status* status));
ONWARD_MPI_DECLARE(File_read,
                   (MPI_File file, void* buffer, int count, MPI_Datatype type, MPI_Status* status));
ONWARD_MPI_DECLARE(File_write, (MPI_File file, const void* buffer, int count, MPI_Datatype type,
                                MPI_Status* status));
ONWARD_MPI_DECLARE(File_read_all,
                   (MPI_File file, void* buffer, int count, MPI_Datatype type, MPI_Status* status));
ONWARD_MPI_DECLARE(File_write_all, (MPI_File file, const void* buffer, int count, MPI_Datatype type,
                                    MPI_Status* status));
ONWARD_MPI_DECLARE(File_iread, (MPI_File file, void* buffer, int count, MPI_Datatype type,
                                MPI_Request* request));
ONWARD_MPI_DECLARE(File_iwrite, (MPI_File file, const void* buffer, int count, MPI_Datatype type,
                                 MPI_Request* request));
ONWARD_MPI_DECLARE(File_iread_all, (MPI_File file, void* buffer, int count, MPI_Datatype type,
                                    MPI_Request* request));
ONWARD_MPI_DECLARE(File_iwrite_all, (MPI_File file, const void* buffer, int count,
                                     MPI_Datatype type, MPI_Request* request));
ONWARD_MPI_DECLARE(File_read_all_begin,
                   (MPI_File file, void* buffer, int count, MPI_Datatype type));
ONWARD_MPI_DECLARE(File_read_all_end, (MPI_File file, void* buffer, MPI_Status* status));
ONWARD_MPI_DECLARE(File_write_all_begin,
                   (MPI_File file, const void* buffer, int count, MPI_Datatype type));
ONWARD_MPI_DECLARE(File_write_all_end, (MPI_File file, const void* buffer, MPI_Status* status));
ONWARD_MPI_DECLARE(File_read_shared,
                   (MPI_File file, void* buffer, int count, MPI_Datatype type, MPI_Status* status));
ONWARD_MPI_DECLARE(File_write_shared, (MPI_File file, const void* buffer, int count,
                                       MPI_Datatype type, MPI_Status* status));
ONWARD_MPI_DECLARE(File_iread_shared, (MPI_File file, void* buffer, int count, MPI_Datatype type,
                                       MPI_Request* request));
ONWARD_MPI_DECLARE(File_iwrite_shared, (MPI_File file, const void* buffer, int count,
                                        MPI_Datatype type, MPI_Request* request));
ONWARD_MPI_DECLARE(File_read_ordered,
                   (MPI_File file, void* buffer, int count, MPI_Datatype type, MPI_Status* status));
ONWARD_MPI_DECLARE(File_write_ordered, (MPI_File file, const void* buffer, int count,
                                        MPI_Datatype type, MPI_Status* status));
ONWARD_MPI_DECLARE(File_read_ordered_begin,
                   (MPI_File file, void* buffer, int count, MPI_Datatype type));
ONWARD_MPI_DECLARE(File_read_ordered_end, (MPI_File file, void* buffer, MPI_Status* status));
ONWARD_MPI_DECLARE(File_write_ordered_begin,
                   (MPI_File file, const void* buffer, int count, MPI_Datatype type));
ONWARD_MPI_DECLARE(File_write_ordered_end, (MPI_File file, const void* buffer, MPI_Status* status));
