from streamapi.cli import main

main(prog_name="streamapi")
