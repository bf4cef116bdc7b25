from ebrec_pyg.cli import main

main(prog_name="ebrec")
