# Fills a manual page with its program's own help, and that of each subcommand.
#
#   cmake -Dprogram=PATH -Dflag=--help -Dversion=V -Dtemplate=FILE -Dpage=FILE -P manual_page.cmake

function(add_help)
  execute_process(COMMAND ${program} ${ARGN} ${flag} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "\nSubcommands:.*" listed "${text}")
  string(REGEX MATCHALL "\n  [a-z-]+" subcommands "${listed}")
  string(REPLACE "\\" "\\e" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  string(REGEX REPLACE "\n([.'])" "\n\\\\&\\1" text "${text}")
  if(ARGN)
    list(JOIN ARGN " " title)
    string(APPEND help ".SS ${title}\n")
  endif()
  string(APPEND help ".nf\n${text}.fi\n")
  foreach(subcommand IN LISTS subcommands)
    string(STRIP "${subcommand}" subcommand)
    add_help(${ARGN} ${subcommand})
  endforeach()
  set(help "${help}" PARENT_SCOPE)
endfunction()

add_help()
string(STRIP "${help}" help)
configure_file(${template} ${page} @ONLY)
