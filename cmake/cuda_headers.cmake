# Sets HONE_CUDA_INCLUDE_DIRS. The CUDA back end needs only headers to build, as it loads the libraries at run time.
# They come from the toolkit, else from NVIDIA's pinned Python wheels; without either, hone is built for the CPU alone.
set(HONE_CUDA_TOOLKIT_HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda /opt/cuda /usr
    CACHE STRING "Where to look for the CUDA toolkit")
set(hone_cuda_wheels nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-nvrtc==13.0.88
                     nvidia-cuda-cupti==13.0.85)

function(hone_find_cuda_headers)
  set(folders "")
  foreach(header cuda.h nvrtc.h cupti_activity.h)
    unset(folder)
    find_path(folder ${header} PATHS ${ARGN} PATH_SUFFIXES include extras/CUPTI/include NO_DEFAULT_PATH NO_CACHE)
    if(NOT folder)
      return()
    endif()
    list(APPEND folders ${folder})
  endforeach()
  # Debian 12 and Ubuntu 22.04 package CUDA 11, which is too old.
  list(GET folders 0 first)
  file(STRINGS ${first}/cuda.h version REGEX "^#define CUDA_VERSION (1[2-9]|[2-9][0-9])[0-9][0-9][0-9]$")
  if(version)
    list(REMOVE_DUPLICATES folders)
    set(HONE_CUDA_INCLUDE_DIRS ${folders} PARENT_SCOPE)
  endif()
endfunction()

function(hone_fetch_cuda_headers into)
  find_program(HONE_PYTHON python3)
  if(EXISTS ${into} OR NOT HONE_PYTHON)
    return()
  endif()
  message(STATUS "No CUDA toolkit; fetching its headers")
  execute_process(
    COMMAND ${HONE_PYTHON} -m pip download --quiet --no-deps --only-binary=:all: --retries 1 --dest ${into}/wheels
            ${hone_cuda_wheels}
    TIMEOUT 600 OUTPUT_QUIET ERROR_QUIET RESULT_VARIABLE failed)
  if(NOT failed)
    file(GLOB wheels ${into}/wheels/*.whl)
    foreach(wheel IN LISTS wheels)
      file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${into} PATTERNS nvidia/cu13/include)
    endforeach()
  endif()
  file(REMOVE_RECURSE ${into}/wheels)
  file(MAKE_DIRECTORY ${into})
endfunction()

set(HONE_CUDA_INCLUDE_DIRS "")
if(HONE_CUDA)
  hone_find_cuda_headers(${HONE_CUDA_TOOLKIT_HINTS})
  if(NOT HONE_CUDA_INCLUDE_DIRS)
    hone_fetch_cuda_headers(${PROJECT_BINARY_DIR}/cuda-headers)
    hone_find_cuda_headers(${PROJECT_BINARY_DIR}/cuda-headers/nvidia/cu13)
  endif()
  if(NOT HONE_CUDA_INCLUDE_DIRS)
    message(WARNING "CUDA's headers were neither found nor fetched, so hone is built without its CUDA back end. "
                    "To add it, install the toolkit or pip, and delete the build folder.")
  endif()
endif()
